"""Destinations whose messages people read. Only the admin makes such endpoints, and they are the city's own.

wording  an event as a title and labelled lines, in the endpoint's language
inert    keeps an event's text from becoming a link or a mention
chat     what the chat services have in common
teams, slack, mail
links    the links with which a mail's recipient confirms and unsubscribes
"""
