# One image for both services and the tools:
#   docker build -t semcsi . && docker run -p 127.0.0.1:8001:8000 semcsi serve ue
FROM python:3.14-slim AS build
WORKDIR /src
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt hatchling
COPY . .
RUN hatchling build --target wheel \
  && pip install --no-cache-dir --only-binary :all: --constraint constraints.txt \
     --ignore-installed --root /installed dist/*.whl

FROM python:3.14-slim
COPY --from=build /installed /
# Compile the schemes now, for the processor that builds.
RUN python -m semcsi.serving.warmup
# On another processor they are compiled again at the start, and kept here.
ENV NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
ENV SEMCSI_HOST=0.0.0.0 SEMCSI_PORT=8000
EXPOSE 8000
# With no handler for proxies, since Docker may pass http_proxy into the container.
HEALTHCHECK --interval=5s --start-period=180s CMD ["python", "-c", \
  "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(f'http://127.0.0.1:{os.environ[\"SEMCSI_PORT\"]}/healthz')"]
ENTRYPOINT ["semcsi"]
CMD ["--help"]
