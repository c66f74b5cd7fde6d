# stage.sh fills in the address and the certificate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: claimant
webhooks:
  - name: validate.claimant.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      url: https://ADDRESS/validate
      caBundle: CERTIFICATE
    rules:
      - apiGroups: [claimant.dev]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: ['*']
