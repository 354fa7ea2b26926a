# Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it.
fullnameOverride: bulkheads-knowledge-base
images:
  apiServerImage:
    repository: bulkheads-knowledge-base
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
    name: bulkheads-knowledge-base
  pdb:
    enabled: true
  deployment:
    replicaCount: 2
    labels:
      bulkheads/service: knowledge-base
    envFrom:
    - secretRef:
        name: bulkheads-knowledge-base
    extraEnv:
    - name: BULKHEADS_ENV
      value: production
    - name: HOME
      value: /tmp
    - name: BULKHEADS_MANIFESTS
      value: '{"knowledge_base":{"url":"http://bulkheads-knowledge-base-api-server","roles":{"customer":["knowledge_base:read"],"staff":["knowledge_base:read"]},"facts":["language"]}}'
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
    name: bulkheads-knowledge-base
  pdb:
    enabled: true
  deployment:
    replicaCount: 2
    labels:
      bulkheads/service: knowledge-base
    envFrom:
    - secretRef:
        name: bulkheads-knowledge-base
    extraEnv:
    - name: BULKHEADS_ENV
      value: production
    - name: HOME
      value: /tmp
    - name: BULKHEADS_MANIFESTS
      value: '{"knowledge_base":{"url":"http://bulkheads-knowledge-base-api-server","roles":{"customer":["knowledge_base:read"],"staff":["knowledge_base:read"]},"facts":["language"]}}'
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
    existingSecretName: bulkheads-knowledge-base
redis:
  serviceAccount:
    create: false
    name: bulkheads.redis
  deployment:
    labels:
      bulkheads/redis-of: knowledge-base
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
