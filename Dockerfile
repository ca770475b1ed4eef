FROM python:3.14-slim-trixie AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/meterhound UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md LICENSE ./
COPY app app
COPY models models
COPY migrations migrations
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.14-slim-trixie
# LightGBM needs the system's OpenMP, and backups a client of the server's major version.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 meterhound
COPY --from=build /opt/meterhound /opt/meterhound
ENV PATH=/opt/meterhound/bin:$PATH NUMBA_CACHE_DIR=/home/meterhound/kernels
USER 10001
WORKDIR /home/meterhound
EXPOSE 8000
ENTRYPOINT ["meterhound"]
CMD ["serve", "--host", "0.0.0.0"]
