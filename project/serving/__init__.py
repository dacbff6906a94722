"""Running the product: the address, the web server, and the supervisor of web and worker."""
