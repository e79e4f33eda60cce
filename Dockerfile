# Hearth's server. See docs/guides/server/deployment.md.
# Untested: no container engine has built or run this file.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package hearth

FROM debian:bookworm-slim
# Engines bring their own Java, Python and R. Spark and Hadoop call ps and kill, initialization actions expect curl and
# wget, and tini reaps the supervisors of jobs, which are detached from the server.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl procps tini wget \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 hearth \
    && useradd --uid 10001 --gid hearth --no-log-init --create-home hearth \
    && install --directory --owner hearth --group hearth --mode 700 /var/lib/hearth /var/cache/hearth
COPY --from=build /src/target/release/hearth /usr/local/bin/hearth
COPY LICENSE /usr/share/doc/hearth/LICENSE

# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /home/hearth
ENV HEARTH_DATA_DIR=/var/lib/hearth HEARTH_CACHE_DIR=/var/cache/hearth HOME=/home/hearth USER=hearth LANG=C.UTF-8
VOLUME ["/var/lib/hearth", "/var/cache/hearth"]
EXPOSE 7470
HEALTHCHECK --start-period=60s CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:7470/healthz"]
ENTRYPOINT ["tini", "--", "hearth"]
# A published port's callers are other hosts to Hearth, so they need TLS.
CMD ["serve", "--listen", "0.0.0.0:7470", "--advertise", "https://localhost:7470"]
