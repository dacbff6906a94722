"""The quickest way to serve the peer on granian: a body handed over as a list is sent in one piece."""

from django.core.wsgi import get_wsgi_application

django = get_wsgi_application()


def application(environ, start_response):
    response = django(environ, start_response)
    response.close()
    return [response.content]
