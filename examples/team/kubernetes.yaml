# Three replicas on a PostgreSQL that you already run. docs/guides/team.md explains it.
#
#   kubectl create secret generic clawmcp \
#     --from-literal=CLAWMCP_STORE=postgres://clawmcp:PASSWORD@db.example.com/clawmcp \
#     --from-literal=CLAWMCP_STORE_KEY="$(openssl rand -hex 32)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: clawmcp
data:
  openclaw.json: |
    {mcp: {servers: {
      docs: {
        url: "https://docs.example.com/mcp",
        transport: "streamable-http",
        headers: {Authorization: "Bearer ${DOCS_TOKEN}"},
      },
    }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clawmcp
spec:
  replicas: 3
  selector:
    matchLabels: { app: clawmcp }
  template:
    metadata:
      labels: { app: clawmcp }
    spec:
      # The pause below, --drain, and then the servers' own ends.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      containers:
        - name: hub
          image: registry.example.com/clawmcp
          args:
            - hub
            - --http=0.0.0.0:18800
            - --metrics=0.0.0.0:18801
            - --origin=https://mcp.example.com
            - --oidc-issuer=https://id.example.com
            - --oidc-user-claim=email
          env:
            - { name: OPENCLAW_CONFIG_PATH, value: /etc/clawmcp/openclaw.json }
          envFrom:
            - secretRef: { name: clawmcp }
          ports:
            - { name: hub, containerPort: 18800 }
            - { name: metrics, containerPort: 18801 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          lifecycle:
            # For the ingress to stop sending requests here.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: servers, mountPath: /etc/clawmcp, readOnly: true }
      volumes:
        - name: servers
          configMap: { name: clawmcp }
---
apiVersion: v1
kind: Service
metadata:
  name: clawmcp
spec:
  selector: { app: clawmcp }
  ports:
    - { name: hub, port: 80, targetPort: hub }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: clawmcp
spec:
  tls:
    - hosts: [mcp.example.com]
      secretName: clawmcp-tls
  rules:
    - host: mcp.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: clawmcp, port: { name: hub } }
