from tests.support.factories import make_api


def test_me_describes_the_key(city):
    api = make_api(city)

    me = api.get("me").json()

    assert me["municipality"] == {"id": str(city.id), "slug": "astadt", "name": "Astadt"}
    assert me["application"] == {"name": "Vendor", "agreement_ends_at": None}
    assert me["key"] == {"id": api.key.id, "scopes": [], "effective_scopes": [], "expires_at": None}
    assert (me["livemode"], me["entitled"]) == (True, True)
    assert api.get("api_keys").json()["data"][0]["last_used_at"]
