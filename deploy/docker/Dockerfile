# The daemon's image. From the repository's root:
#
#   docker build -f deploy/docker/Dockerfile -t shardfeed:0.1.0 .

FROM golang:1.26.8-bookworm AS build
RUN apt-get update && apt-get -y --no-install-recommends install libdeflate-dev libjpeg-dev python3-venv
WORKDIR /src
COPY . .
RUN make release && mkdir /release && tar -xzf dist/shardfeed-*.tar.gz -C /release --strip-components=1

FROM debian:bookworm-slim
# Certificates are for S3, and ffmpeg for video files.
RUN apt-get update && apt-get -y --no-install-recommends install ca-certificates ffmpeg \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 0750 /var/lib/shardfeed /var/cache/shardfeed
COPY --from=build /release/bin/shardfeed /usr/local/bin/
COPY --from=build /release/THIRD_PARTY_NOTICES.txt /usr/share/doc/shardfeed/
ENV SHARDFEED_HOME=/var/lib/shardfeed SHARDFEED_CACHE_DIR=/var/cache/shardfeed
USER 65532:65532
HEALTHCHECK CMD ["shardfeed", "status"]
ENTRYPOINT ["shardfeed"]
CMD ["serve"]
