"""The REST contract: schemas, wire formats and the client."""
