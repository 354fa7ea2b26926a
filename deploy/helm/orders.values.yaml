# Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it.
fullnameOverride: bulkheads-orders
images:
  apiServerImage:
    repository: bulkheads-orders
    tag: latest
config:
  existingSecretName: langgraph-license
  numberOfJobsPerWorker: 128
ingress:
  enabled: false
studio:
  enabled: false
apiServer:
  containerPort: 8000
  serviceAccount:
    create: false
    name: bulkheads-orders
  pdb:
    enabled: true
  deployment:
    replicaCount: 2
    labels:
      bulkheads/service: orders
    envFrom:
    - secretRef:
        name: bulkheads-orders
    extraEnv:
    - name: BULKHEADS_ENV
      value: production
    - name: HOME
      value: /tmp
    - name: BULKHEADS_MANIFESTS
      value: '{"orders":{"url":"http://bulkheads-orders-api-server","roles":{"customer":["orders:read","orders:write"],"staff":["orders:read","orders:write"]},"callers":{"reports":["orders:feed"]},"facts":["tier","language","preferences"],"handoffs":["knowledge_base"]}}'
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
  containerPort: 8000
  serviceAccount:
    create: false
    name: bulkheads-orders
  pdb:
    enabled: true
  deployment:
    replicaCount: 2
    labels:
      bulkheads/service: orders
    envFrom:
    - secretRef:
        name: bulkheads-orders
    extraEnv:
    - name: BULKHEADS_ENV
      value: production
    - name: HOME
      value: /tmp
    - name: BULKHEADS_MANIFESTS
      value: '{"orders":{"url":"http://bulkheads-orders-api-server","roles":{"customer":["orders:read","orders:write"],"staff":["orders:read","orders:write"]},"callers":{"reports":["orders:feed"]},"facts":["tier","language","preferences"],"handoffs":["knowledge_base"]}}'
    - name: LANGGRAPH_NO_VERSION_CHECK
      value: 'true'
    terminationGracePeriodSeconds: 200
    startupProbe:
      timeoutSeconds: 5
      failureThreshold: 30
    readinessProbe:
      httpGet:
        path: /ok
        port: 8000
      timeoutSeconds: 5
      failureThreshold: 2
    livenessProbe:
      httpGet:
        path: /ok?check_db=0
        port: 8000
      timeoutSeconds: 5
      failureThreshold: 6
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
postgres:
  external:
    enabled: true
    existingSecretName: bulkheads-orders
redis:
  serviceAccount:
    create: false
    name: bulkheads.redis
  deployment:
    labels:
      bulkheads/redis-of: orders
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
