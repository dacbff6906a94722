import json
import random
import string


def session(size):
    """Event data of about `size` bytes, drawn fresh."""
    data = {"id": f"ses_{random.getrandbits(64):x}", "object": "session", "energy_wh": random.randrange(10**5)}
    for n in range(8):
        data[f"field_{n}"] = "".join(random.choices(string.ascii_letters + " äöü", k=12))
    data["note"] = random.randbytes(max(0, size - len(json.dumps(data, ensure_ascii=False))) // 2).hex()
    return data
