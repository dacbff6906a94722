"""Single sign-on with OpenID Connect: the protocol and its pages. `tenants.accounts` decides who gets in."""
