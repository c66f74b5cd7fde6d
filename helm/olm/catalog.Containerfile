# OPM_IMAGE is an image of the Operator Framework's opm, which checks the catalog here and serves it in the cluster.
ARG OPM_IMAGE
FROM ${OPM_IMAGE}
COPY claimant /configs/claimant
RUN ["/bin/opm", "serve", "/configs", "--cache-dir=/tmp/cache", "--cache-only"]
LABEL operators.operatorframework.io.index.configs.v1=/configs
ENTRYPOINT ["/bin/opm"]
CMD ["serve", "/configs", "--cache-dir=/tmp/cache"]
