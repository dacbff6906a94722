"""The on-demand bus: a product built on tenants, apikeys and webhooks, and the example to follow for your own."""
