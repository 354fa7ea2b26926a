# Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it.
name: bulkheads
services:
  orchestrator:
    image: bulkheads-orchestrator:${TAG:-latest}
    env_file:
    - ./secrets/orchestrator.env
    - ./secrets/orchestrator.server.env
    environment:
      BULKHEADS_ENV: production
      HOME: /tmp
      BULKHEADS_MANIFESTS: '{"knowledge_base":{"url":"http://expert-knowledge-base:8000","roles":{"customer":["knowledge_base:read"],"staff":["knowledge_base:read"]},"facts":["language"]},"orders":{"url":"http://expert-orders:8000","roles":{"customer":["orders:read","orders:write"],"staff":["orders:read","orders:write"]},"callers":{"reports":["orders:feed"]},"facts":["tier","language","preferences"],"handoffs":["knowledge_base"]},"reports":{"url":"http://expert-reports:8000","roles":{"customer":["reports:own"],"staff":["reports:own","reports:shop"]},"limits":{"deadline_seconds":15.0,"data_bytes":2000000}}}'
      BULKHEADS_REDIS_URL: redis://redis-orchestrator:6379/1
      LANGGRAPH_NO_VERSION_CHECK: 'true'
      BULKHEADS_REVISION: ${TAG:-latest}
      REDIS_URI: redis://redis-orchestrator:6379/0
      LANGGRAPH_CLOUD_LICENSE_KEY: ${LANGGRAPH_CLOUD_LICENSE_KEY:-}
    depends_on:
      postgres:
        condition: service_healthy
      redis-orchestrator:
        condition: service_healthy
    ports:
    - ${LISTEN:-127.0.0.1:2020}:8000
    stop_grace_period: 200s
    user: '10001'
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - python
      - -c
      - import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8000,
        timeout=5); c.request('GET', '/ready'); sys.exit(c.getresponse().status !=
        200)
      interval: 10s
      start_period: 120s
    networks:
    - orchestrator.data
    - orchestrator.to.knowledge-base
    - orchestrator.to.orders
    - orchestrator.to.reports
  redis-orchestrator:
    image: redis:7
    command:
    - redis-server
    - --save
    - ''
    user: redis
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - redis-cli
      - ping
      interval: 10s
      start_period: 120s
    networks:
    - orchestrator.data
  expert-knowledge-base:
    image: bulkheads-knowledge-base:${TAG:-latest}
    env_file:
    - ./secrets/knowledge_base.env
    - ./secrets/knowledge_base.server.env
    environment:
      BULKHEADS_ENV: production
      HOME: /tmp
      BULKHEADS_MANIFESTS: '{"knowledge_base":{"url":"http://expert-knowledge-base:8000","roles":{"customer":["knowledge_base:read"],"staff":["knowledge_base:read"]},"facts":["language"]}}'
      LANGGRAPH_NO_VERSION_CHECK: 'true'
      BULKHEADS_REVISION: ${TAG:-latest}
      REDIS_URI: redis://redis-knowledge-base:6379/0
      LANGGRAPH_CLOUD_LICENSE_KEY: ${LANGGRAPH_CLOUD_LICENSE_KEY:-}
    depends_on:
      postgres:
        condition: service_healthy
      redis-knowledge-base:
        condition: service_healthy
    stop_grace_period: 200s
    user: '10001'
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - python
      - -c
      - import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8000,
        timeout=5); c.request('GET', '/ready'); sys.exit(c.getresponse().status !=
        200)
      interval: 10s
      start_period: 120s
    networks:
    - knowledge-base.data
    - orchestrator.to.knowledge-base
  redis-knowledge-base:
    image: redis:7
    command:
    - redis-server
    - --save
    - ''
    user: redis
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - redis-cli
      - ping
      interval: 10s
      start_period: 120s
    networks:
    - knowledge-base.data
  expert-orders:
    image: bulkheads-orders:${TAG:-latest}
    env_file:
    - ./secrets/orders.env
    - ./secrets/orders.server.env
    environment:
      BULKHEADS_ENV: production
      HOME: /tmp
      BULKHEADS_MANIFESTS: '{"orders":{"url":"http://expert-orders:8000","roles":{"customer":["orders:read","orders:write"],"staff":["orders:read","orders:write"]},"callers":{"reports":["orders:feed"]},"facts":["tier","language","preferences"],"handoffs":["knowledge_base"]}}'
      LANGGRAPH_NO_VERSION_CHECK: 'true'
      BULKHEADS_REVISION: ${TAG:-latest}
      REDIS_URI: redis://redis-orders:6379/0
      LANGGRAPH_CLOUD_LICENSE_KEY: ${LANGGRAPH_CLOUD_LICENSE_KEY:-}
    depends_on:
      postgres:
        condition: service_healthy
      redis-orders:
        condition: service_healthy
    stop_grace_period: 200s
    user: '10001'
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - python
      - -c
      - import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8000,
        timeout=5); c.request('GET', '/ready'); sys.exit(c.getresponse().status !=
        200)
      interval: 10s
      start_period: 120s
    networks:
    - orders.data
    - orchestrator.to.orders
    - reports.to.orders
  redis-orders:
    image: redis:7
    command:
    - redis-server
    - --save
    - ''
    user: redis
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - redis-cli
      - ping
      interval: 10s
      start_period: 120s
    networks:
    - orders.data
  expert-reports:
    image: bulkheads-reports:${TAG:-latest}
    env_file:
    - ./secrets/reports.env
    - ./secrets/reports.server.env
    environment:
      BULKHEADS_ENV: production
      HOME: /tmp
      BULKHEADS_MANIFESTS: '{"orders":{"url":"http://expert-orders:8000","roles":{"customer":["orders:read","orders:write"],"staff":["orders:read","orders:write"]},"callers":{"reports":["orders:feed"]},"facts":["tier","language","preferences"],"handoffs":["knowledge_base"]},"reports":{"url":"http://expert-reports:8000","roles":{"customer":["reports:own"],"staff":["reports:own","reports:shop"]},"limits":{"deadline_seconds":15.0,"data_bytes":2000000}}}'
      LANGGRAPH_NO_VERSION_CHECK: 'true'
      BULKHEADS_REVISION: ${TAG:-latest}
      REDIS_URI: redis://redis-reports:6379/0
      LANGGRAPH_CLOUD_LICENSE_KEY: ${LANGGRAPH_CLOUD_LICENSE_KEY:-}
    depends_on:
      postgres:
        condition: service_healthy
      redis-reports:
        condition: service_healthy
    stop_grace_period: 200s
    user: '10001'
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - python
      - -c
      - import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8000,
        timeout=5); c.request('GET', '/ready'); sys.exit(c.getresponse().status !=
        200)
      interval: 10s
      start_period: 120s
    networks:
    - reports.data
    - reports.to.orders
    - orchestrator.to.reports
  redis-reports:
    image: redis:7
    command:
    - redis-server
    - --save
    - ''
    user: redis
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 1g
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - redis-cli
      - ping
      interval: 10s
      start_period: 120s
    networks:
    - reports.data
  postgres:
    image: pgvector/pgvector:pg16
    command:
    - postgres
    - -c
    - max_connections=828
    env_file:
    - ./secrets/postgres/passwords.env
    volumes:
    - postgres:/var/lib/postgresql/data
    - ./postgres.sql:/docker-entrypoint-initdb.d/postgres.sql:ro
    user: postgres
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    cpus: 1
    mem_limit: 3508m
    restart: unless-stopped
    healthcheck:
      test:
      - CMD
      - pg_isready
      - --host
      - 127.0.0.1
      interval: 10s
      start_period: 120s
    networks:
    - orchestrator.data
    - knowledge-base.data
    - orders.data
    - reports.data
networks:
  orchestrator.data: {}
  knowledge-base.data: {}
  orders.data: {}
  reports.data: {}
  orchestrator.to.knowledge-base:
    internal: true
  orchestrator.to.orders:
    internal: true
  reports.to.orders:
    internal: true
  orchestrator.to.reports:
    internal: true
volumes:
  postgres: {}
