"""HTTP itself: endpoints declared by their types, the ASGI application, and the OpenAPI document."""
