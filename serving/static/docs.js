// Without `validatorUrl: null`, Swagger UI would send the document's address to its makers' site.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#manual", validatorUrl: null, deepLinking: true });
