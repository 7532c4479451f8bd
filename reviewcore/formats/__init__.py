"""The stored records that pass from one role to the next."""
