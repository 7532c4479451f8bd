# docker build -f deploy/Dockerfile -t reviewstream:0.2.0 .
FROM python:3.11-bookworm AS build
# "towers" and "reader" add the CPU build of Torch. With --build-arg EXTRAS= the online model serves alone.
ARG EXTRAS=towers,reader
ENV VIRTUAL_ENV=/opt/reviewstream UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source
RUN pip install --no-cache-dir 'uv>=0.14,<0.15' && uv venv "$VIRTUAL_ENV"
COPY pyproject.toml requirements-dev.txt ./
RUN uv pip install --requirements pyproject.toml --constraints requirements-dev.txt \
    ${EXTRAS:+--extra=$EXTRAS --torch-backend=cpu}
COPY . .
RUN uv pip install --no-deps .

FROM python:3.11-slim-bookworm
# LightGBM needs OpenMP's runtime.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -r /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --create-home reviewstream \
    && install -d -o reviewstream -g reviewstream -m 0700 /data
COPY --from=build /opt/reviewstream /opt/reviewstream
USER 10001:10001
WORKDIR /home/reviewstream
ENV PATH=/opt/reviewstream/bin:$PATH NUMBA_CACHE_DIR=/home/reviewstream/kernels
# A short backtest compiles the kernels. On another kind of CPU, a container compiles them again as it starts.
RUN reviewstream generate reviews.jsonl --reviews 3000 \
    && reviewstream replay reviews.jsonl --out report --top 10 --no-towers \
    && rm -r reviews.jsonl report
# The careful reader's models. Without the extra there are none; without the hub, a container tries again.
RUN reviewstream download --only models || true

# Every role answers on port 8000, and refuses to start on this address without a key.
ENV REVIEWSTREAM_DATA_DIR=/data \
    REVIEWSTREAM_HOST=0.0.0.0 \
    REVIEWSTREAM_PORT=8000 \
    REVIEWSTREAM_PIPELINE__METRICS_PORT=8000
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["reviewstream"]
CMD ["up"]
