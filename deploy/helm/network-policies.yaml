# Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-server-orchestrator
spec:
  podSelector:
    matchLabels:
      bulkheads/service: orchestrator
  policyTypes:
  - Ingress
  ingress:
  - from:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
        - key: bulkheads/service
          operator: DoesNotExist
        - key: bulkheads/redis-of
          operator: DoesNotExist
    ports:
    - port: 8000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-redis-orchestrator
spec:
  podSelector:
    matchLabels:
      bulkheads/redis-of: orchestrator
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          bulkheads/service: orchestrator
    ports:
    - port: 6379
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-server-knowledge-base
spec:
  podSelector:
    matchLabels:
      bulkheads/service: knowledge-base
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          bulkheads/service: orchestrator
    ports:
    - port: 8000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-redis-knowledge-base
spec:
  podSelector:
    matchLabels:
      bulkheads/redis-of: knowledge-base
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          bulkheads/service: knowledge-base
    ports:
    - port: 6379
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-server-orders
spec:
  podSelector:
    matchLabels:
      bulkheads/service: orders
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          bulkheads/service: orchestrator
    - podSelector:
        matchLabels:
          bulkheads/service: reports
    ports:
    - port: 8000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-redis-orders
spec:
  podSelector:
    matchLabels:
      bulkheads/redis-of: orders
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          bulkheads/service: orders
    ports:
    - port: 6379
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-server-reports
spec:
  podSelector:
    matchLabels:
      bulkheads/service: reports
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          bulkheads/service: orchestrator
    ports:
    - port: 8000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkheads-redis-reports
spec:
  podSelector:
    matchLabels:
      bulkheads/redis-of: reports
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          bulkheads/service: reports
    ports:
    - port: 6379
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bulkheads-orchestrator
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bulkheads-knowledge-base
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bulkheads-orders
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bulkheads-reports
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bulkheads.redis
automountServiceAccountToken: false
