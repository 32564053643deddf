# An image that holds only a release, under /opt/sigwalk. See docs/install.md.
#   make release && docker build -t sigwalk .
FROM scratch AS amd64
ADD build/release/sigwalk-*-linux-x86_64.tar.gz /

FROM scratch AS arm64
ADD build/release/sigwalk-*-linux-aarch64.tar.gz /

FROM ${TARGETARCH} AS unpacked

FROM scratch
COPY --from=unpacked /sigwalk-*/ /opt/sigwalk/
ENTRYPOINT ["/opt/sigwalk/bin/sigwalk"]
CMD ["help"]
