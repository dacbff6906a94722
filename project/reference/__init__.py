"""The API's description: OpenAPI, the page that shows it, and the event reference."""
