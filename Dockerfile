# An image that holds only a release, under /opt/sigwalk. See docs/reference/install.md.
#   make release && docker build -t sigwalk .
FROM scratch AS unpacked
ADD build/release/sigwalk-*-linux-x86_64.tar.gz /amd64/
ADD build/release/sigwalk-*-linux-aarch64.tar.gz /arm64/

FROM scratch
ARG TARGETARCH
COPY --from=unpacked /${TARGETARCH:-amd64}/sigwalk-*/ /opt/sigwalk/
ENTRYPOINT ["/opt/sigwalk/bin/sigwalk"]
CMD ["help"]
