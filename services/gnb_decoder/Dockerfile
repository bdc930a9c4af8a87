# Build from the repository's root: docker build -f services/gnb_decoder/Dockerfile .
FROM python:3.11-slim
COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src
USER 10001:10001
ENV SEMCSI_HOST=0.0.0.0 SEMCSI_PORT=8002
EXPOSE 8002
HEALTHCHECK --interval=5s --start-period=20s CMD ["python", "-c", \
  "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.environ[\"SEMCSI_PORT\"]}/healthz')"]
ENTRYPOINT ["semcsi"]
CMD ["serve", "gnb"]
