# docs/guides/docker.md says how to use this. BASE may be any Debian or Ubuntu with Python 3.10+.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS python
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 tzdata \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ python3-dev python3-venv
# An NVIDIA image has TensorRT among the system's packages. Ubuntu 22.04's pip cannot build beside them.
RUN /usr/bin/python3 -m venv --system-site-packages /opt/scd-edge \
    && /opt/scd-edge/bin/pip install --no-cache-dir --upgrade pip
WORKDIR /src
COPY . .
# What pip installs, such as ".[cu12] numpy<2".
ARG INSTALL=.
RUN set -f && /opt/scd-edge/bin/pip install --no-cache-dir ${INSTALL}

FROM python
COPY --from=build /opt/scd-edge /opt/scd-edge
RUN useradd --uid 10001 --user-group --home-dir /var/lib/scd-edge scd-edge \
    && install -d -o scd-edge -g scd-edge -m 0700 /var/lib/scd-edge
# The host's time zone is mounted here. Through the image's link it would overwrite UTC's own file.
RUN rm -f /etc/localtime
# State, exported models and TensorRT engines all go in the one volume.
ENV PATH=/opt/scd-edge/bin:${PATH} XDG_DATA_HOME=/var/lib XDG_CACHE_HOME=/var/lib/scd-edge/cache
USER 10001:10001
WORKDIR /var/lib/scd-edge
VOLUME /var/lib/scd-edge
EXPOSE 8654
# The first start on a GPU builds its engines. This client, unlike urllib, ignores proxy settings.
HEALTHCHECK --start-period=30m CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8654, timeout=10); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["scd"]
CMD ["run", "--config", "/etc/scd-edge/site.yaml", "--listen", "0.0.0.0:8654"]
