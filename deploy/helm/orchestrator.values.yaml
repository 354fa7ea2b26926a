# Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it.
fullnameOverride: bulkheads-orchestrator
images:
  apiServerImage:
    repository: bulkheads-orchestrator
    tag: latest
config:
  existingSecretName: langgraph-license
  numberOfJobsPerWorker: 128
ingress:
  enabled: true
studio:
  enabled: false
apiServer:
  containerPort: 8000
  serviceAccount:
    create: false
    name: bulkheads-orchestrator
  pdb:
    enabled: true
  deployment:
    replicaCount: 2
    labels:
      bulkheads/service: orchestrator
    envFrom:
    - secretRef:
        name: bulkheads-orchestrator
    extraEnv:
    - name: BULKHEADS_ENV
      value: production
    - name: HOME
      value: /tmp
    - name: BULKHEADS_MANIFESTS
      value: '{"knowledge_base":{"url":"http://bulkheads-knowledge-base-api-server","roles":{"customer":["knowledge_base:read"],"staff":["knowledge_base:read"]},"facts":["language"]},"orders":{"url":"http://bulkheads-orders-api-server","roles":{"customer":["orders:read","orders:write"],"staff":["orders:read","orders:write"]},"callers":{"reports":["orders:feed"]},"facts":["tier","language","preferences"],"handoffs":["knowledge_base"]},"reports":{"url":"http://bulkheads-reports-api-server","roles":{"customer":["reports:own"],"staff":["reports:own","reports:shop"]},"limits":{"deadline_seconds":15.0,"data_bytes":2000000}}}'
    - name: BULKHEADS_REDIS_URL
      value: redis://bulkheads-orchestrator-redis:6379/1
    - name: LANGGRAPH_NO_VERSION_CHECK
      value: 'true'
    terminationGracePeriodSeconds: 200
    startupProbe:
      timeoutSeconds: 5
      failureThreshold: 30
    readinessProbe:
      httpGet:
        path: /ready
        port: 8000
      timeoutSeconds: 5
      failureThreshold: 2
      exec: null
    livenessProbe:
      httpGet:
        path: /health
        port: 8000
      timeoutSeconds: 5
      failureThreshold: 6
      exec: null
    podSecurityContext:
      runAsNonRoot: true
      runAsUser: 10001
      seccompProfile:
        type: RuntimeDefault
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
    resources:
      requests:
        cpu: 250m
        memory: 512Mi
      limits:
        cpu: 1000m
        memory: 1Gi
    lifecycle:
      preStop:
        exec:
          command:
          - sleep
          - '5'
  service:
    type: ClusterIP
queue:
  enabled: false
postgres:
  external:
    enabled: true
    existingSecretName: bulkheads-orchestrator
redis:
  serviceAccount:
    create: false
    name: bulkheads.redis
  deployment:
    labels:
      bulkheads/redis-of: orchestrator
    podSecurityContext:
      runAsNonRoot: true
      runAsUser: 999
      seccompProfile:
        type: RuntimeDefault
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
    resources:
      requests:
        cpu: 250m
        memory: 256Mi
      limits:
        cpu: 1000m
        memory: 1Gi
