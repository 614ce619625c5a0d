"""Clients for a server on loopback."""

import http.client
import json


def call(address, path, body=None, **headers):
    connection = http.client.HTTPConnection(address, timeout=60)
    connection.request(
        "GET" if body is None else "POST",
        path,
        body,
        {k.replace("_", "-"): v for k, v in headers.items()},
    )
    reply = connection.getresponse()
    text = reply.read().decode()
    connection.close()
    return reply.status, json.loads(text) if "json" in reply.headers["content-type"] else text


def metric(address, name, **headers):
    return sum(
        float(x.split()[-1])
        for x in call(address, "/metrics", **headers)[1].splitlines()
        if x.startswith(name)
    )
