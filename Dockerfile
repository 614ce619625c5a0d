# The server, for a bundle that is mounted at /model.isogloss. See docs/sharing.md.
FROM python:3.14-slim

COPY pyproject.toml constraints.txt README.md LICENSE /tmp/isogloss/
COPY src /tmp/isogloss/src
RUN python -m pip install --no-cache-dir --constraint /tmp/isogloss/constraints.txt "/tmp/isogloss[server]" \
    && rm -r /tmp/isogloss \
    && useradd --create-home --uid 10001 isogloss \
    && install --directory --owner isogloss --mode 1777 /cache

# A number, so that Kubernetes can verify that it is not root.
USER 10001
ENV ISOGLOSS_CACHE=/cache NUMBA_CACHE_DIR=/cache/compiled HF_HOME=/cache/hub
EXPOSE 8000
# The first start converts the encoder and compiles the loops.
HEALTHCHECK --start-period=5m --interval=30s --timeout=10s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
# It refuses to start without ISOGLOSS_TOKEN, since it listens on every address.
ENTRYPOINT ["isogloss", "serve", "--host", "0.0.0.0"]
CMD ["/model.isogloss"]
