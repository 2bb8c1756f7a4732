# Untested: this image has never been built with a Docker engine.
#
#   docker build -t anyport .
#   docker run --rm anyport demo
#   docker run --rm -p 127.0.0.1:8490:8490 -e ANYPORT_KEY=choose-a-key -v anyport:/data \
#     --add-host host.docker.internal:host-gateway anyport --backend host.docker.internal:11434
#
# On Linux, a backend on the host must listen on an address that the container can reach.

FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/anyport && /opt/anyport/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
COPY --from=build /opt/anyport /opt/anyport
RUN useradd --create-home --uid 1000 anyport && install -d -o anyport -m 700 /data
USER anyport
# A published port reaches only a server that listens beyond loopback, which makes a key necessary.
ENV PATH=/opt/anyport/bin:$PATH ANYPORT_HOME=/data ANYPORT_HOST=0.0.0.0
VOLUME /data
EXPOSE 8490
ENTRYPOINT ["anyport"]
