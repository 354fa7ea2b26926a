# Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it.
# One service on Aegra. The larger image builds it, because a pin by git URL needs git.
FROM python:3.12-trixie AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /app
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --only-group aegra --no-install-workspace
ARG SERVICE
COPY shared shared
COPY services/$SERVICE services/$SERVICE
RUN uv sync --frozen --inexact --no-default-groups --package "$SERVICE" \
    && chmod -R a+rX .

FROM python:3.12-slim-trixie
COPY --from=build /app /app
ARG SERVICE
WORKDIR /app/services/$SERVICE
# With no name for the revision, it is a hash of the code.
ARG REVISION=""
ENV PATH=/app/.venv/bin:$PATH \
    BULKHEADS_REVISION=$REVISION \
    BULKHEADS_ENV=production \
    HOME=/tmp \
    AEGRA_CONFIG=langgraph.json \
    REDIS_BROKER_ENABLED=true \
    N_JOBS_PER_WORKER=128 \
    WORKER_DRAIN_TIMEOUT=180 \
    LANGGRAPH_MIN_POOL_SIZE=1 \
    LANGGRAPH_MAX_POOL_SIZE=2 \
    CRON_ENABLED=false \
    ENV_MODE=PRODUCTION
USER 10001
EXPOSE 8000
CMD ["uvicorn", "aegra_api.main:app", "--host", "0.0.0.0", "--port", "8000", \
    "--timeout-keep-alive", "75", "--timeout-graceful-shutdown", "180"]
