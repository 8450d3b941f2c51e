# Debian rather than Alpine: the CEL library has no wheel for musl.
FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home sayso \
    && install -d -o sayso -g sayso -m 700 /data

COPY requirements/runtime.txt /src/runtime.txt
RUN pip install --no-cache-dir --no-deps --requirement /src/runtime.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src

USER 10001
WORKDIR /home/sayso
ENV SAYSO_DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
CMD ["sayso", "serve", "--host", "0.0.0.0", "--port", "8000"]
