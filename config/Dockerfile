# Build from the root of the repository: docker build -f config/Dockerfile -t humdinger .

FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE LICENSE-WEIGHTS.md ./
COPY agent agent
COPY server server
COPY shared shared
RUN python -m venv /opt/humdinger && /opt/humdinger/bin/pip install --no-cache-dir ".[server]"

FROM python:3.11-slim
COPY --from=build /opt/humdinger /opt/humdinger
RUN useradd --uid 1000 --home-dir /data --no-create-home humdinger && install -d -o humdinger -m 700 /data
ENV PATH=/opt/humdinger/bin:$PATH \
    HOME=/data \
    NUMBA_CACHE_DIR=/data/cache \
    HUMDINGER_DATA=/data \
    HUMDINGER_FOLDERS=/music \
    HUMDINGER_LOCAL_PORT=8441
USER humdinger
VOLUME /data
EXPOSE 8440
HEALTHCHECK --start-period=60s CMD ["python", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['HUMDINGER_LOCAL_PORT'])); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
CMD ["humdinger", "serve"]
