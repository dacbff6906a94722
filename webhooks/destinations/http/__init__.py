"""Signed webhooks over HTTP.

destination     signs a message, posts it, and reads the answer as a result
profiles        the body, the signature headers and the retry schedule of each profile
custom_headers  the headers that an endpoint may add
addresses       the address rule: where a request may go
client          posts to one endpoint with its own token (`oauth2`) and certificates (`certificates`, `tls`)
transport       one request within its deadline, with `deadlines` and `errors`
proxy           the tunnel through the operator's outgoing proxy
connections     opening a connection, and posting on it; `responses` reads the answer
pool            the connections that are kept for the next request
"""
