"""Where deliveries go. The send loop hands messages to a destination and gets a result, whatever its kind.

interface  what a destination takes and returns
config     an endpoint's columns, as the destination gets them; a new endpoint option starts here
kind       what saving, showing and sending ask of a kind of destination
kinds      the kinds; a new one is named here
http/      signed webhooks
people/    readable messages for Teams, Slack and mail
"""
