"""Where deliveries go. The send loop hands messages to a destination and gets a result, whatever its kind.

interface  what a destination takes and returns
config     an endpoint's columns, as the destination gets them; a new endpoint option starts here
kinds      which destination serves an endpoint; a new kind is named here
http/      signed webhooks
"""
