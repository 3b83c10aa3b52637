# Any Debian 12 or later will do as the base.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates python3 \
 && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
# For a cluster: --build-arg EXTRAS='[cluster]'
ARG EXTRAS=
COPY . /source
RUN python3 -m venv /opt/judgewatch \
 && /opt/judgewatch/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source${EXTRAS}"

FROM python
COPY --from=build /opt/judgewatch /opt/judgewatch
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data judgewatch \
 && install --directory --owner 10001 --group 10001 --mode 700 /data
ENV PATH=/opt/judgewatch/bin:$PATH JUDGEWATCH_DATA=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8501 4317 4318
# An upgrade may take minutes before the ports open.
HEALTHCHECK --interval=30s --timeout=10s --start-period=15m \
  CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 4318); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["judgewatch"]
CMD ["serve", "--host", "0.0.0.0"]
