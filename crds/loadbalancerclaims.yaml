apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadbalancerclaims.claimant.dev
spec:
  group: claimant.dev
  scope: Namespaced
  names:
    kind: LoadBalancerClaim
    listKind: LoadBalancerClaimList
    plural: loadbalancerclaims
    singular: loadbalancerclaim
    shortNames: [lbc]
    categories: [claimant]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Address, type: string, jsonPath: '.status.address'}
        - {name: Scope, type: string, jsonPath: '.spec.scope', priority: 1}
        - {name: Node, type: string, jsonPath: '.status.target', priority: 1}
        - {name: Account, type: string, jsonPath: '.spec.accountName', priority: 1}
        - {name: ID, type: string, jsonPath: '.status.id', priority: 1}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            A load balancer that belongs to this cluster. Its listeners and members change in place.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The load balancer that is wanted.
              type: object
              required: [listeners, members]
              x-kubernetes-validations:
                - rule: >-
                    !has(self.scope) || self.scope == 'External' || !has(self.floatingIPClaimNames) || size(self.floatingIPClaimNames) == 0
                  message: an Internal balancer has no floating IP. Remove this, or spec.scope.
                  fieldPath: .floatingIPClaimNames
                - rule: >-
                    self.families == oldSelf.families ||
                    (has(self.scope) && self.scope == 'Internal') != (has(oldSelf.scope) && oldSelf.scope == 'Internal')
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .families
                - rule: has(self.poolName) == has(oldSelf.poolName) && (!has(self.poolName) || self.poolName == oldSelf.poolName)
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .poolName
                # ./dev docs generates the providers' rules from their tables.
                - rule: >-
                    (has(self.openstack) && has(self.openstack.network) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.network) && self.openstack.network == oldSelf.openstack.network :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.network)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.network
                - rule: >-
                    (has(self.openstack) && has(self.openstack.subnet) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.subnet) && self.openstack.subnet == oldSelf.openstack.subnet :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.subnet)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.subnet
                - rule: >-
                    (has(self.openstack) && has(self.openstack.memberSubnet) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.memberSubnet) && self.openstack.memberSubnet == oldSelf.openstack.memberSubnet :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.memberSubnet)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.memberSubnet
                - rule: >-
                    (has(self.openstack) && has(self.openstack.class) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.class) && self.openstack.class == oldSelf.openstack.class :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.class)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.class
                - rule: >-
                    (has(self.openstack) && has(self.openstack.portID) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.portID) && self.openstack.portID == oldSelf.openstack.portID :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.portID)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.portID
                - rule: >-
                    (has(self.openstack) && has(self.openstack.flavorID) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.flavorID) && self.openstack.flavorID == oldSelf.openstack.flavorID :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.flavorID)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.flavorID
                - rule: >-
                    (has(self.openstack) && has(self.openstack.availabilityZone) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.availabilityZone) && self.openstack.availabilityZone == oldSelf.openstack.availabilityZone :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.availabilityZone)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.availabilityZone
                - rule: >-
                    [self, oldSelf].exists(s, has(s.scope) && s.scope == 'Internal' ||
                    has(s.floatingIPClaimNames) && size(s.floatingIPClaimNames) > 0) ||
                    (has(self.openstack) && has(self.openstack.floatingNetwork) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.floatingNetwork) && self.openstack.floatingNetwork == oldSelf.openstack.floatingNetwork :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.floatingNetwork)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.floatingNetwork
                - rule: >-
                    [self, oldSelf].exists(s, has(s.scope) && s.scope == 'Internal' ||
                    has(s.floatingIPClaimNames) && size(s.floatingIPClaimNames) > 0) ||
                    (has(self.openstack) && has(self.openstack.floatingSubnetID) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.floatingSubnetID) && self.openstack.floatingSubnetID == oldSelf.openstack.floatingSubnetID :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.floatingSubnetID)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.floatingSubnetID
                - rule: >-
                    [self, oldSelf].exists(s, has(s.scope) && s.scope == 'Internal' ||
                    has(s.floatingIPClaimNames) && size(s.floatingIPClaimNames) > 0) ||
                    (has(self.openstack) && has(self.openstack.floatingSubnet) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.floatingSubnet) && self.openstack.floatingSubnet == oldSelf.openstack.floatingSubnet :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.floatingSubnet)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.floatingSubnet
                - rule: >-
                    [self, oldSelf].exists(s, has(s.scope) && s.scope == 'Internal' ||
                    has(s.floatingIPClaimNames) && size(s.floatingIPClaimNames) > 0) ||
                    (has(self.openstack) && has(self.openstack.floatingSubnetTags) ?
                    has(oldSelf.openstack) && has(oldSelf.openstack.floatingSubnetTags) && self.openstack.floatingSubnetTags == oldSelf.openstack.floatingSubnetTags :
                    !(has(oldSelf.openstack) && has(oldSelf.openstack.floatingSubnetTags)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .openstack.floatingSubnetTags
                - rule: >-
                    (has(self.hetzner) && has(self.hetzner.location) ?
                    has(oldSelf.hetzner) && has(oldSelf.hetzner.location) && self.hetzner.location == oldSelf.hetzner.location :
                    !(has(oldSelf.hetzner) && has(oldSelf.hetzner.location)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .hetzner.location
                - rule: >-
                    (has(self.hetzner) && has(self.hetzner.networkZone) ?
                    has(oldSelf.hetzner) && has(oldSelf.hetzner.networkZone) && self.hetzner.networkZone == oldSelf.hetzner.networkZone :
                    !(has(oldSelf.hetzner) && has(oldSelf.hetzner.networkZone)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .hetzner.networkZone
                - rule: >-
                    (has(self.azure) && has(self.azure.subnet) ?
                    has(oldSelf.azure) && has(oldSelf.azure.subnet) && self.azure.subnet == oldSelf.azure.subnet :
                    !(has(oldSelf.azure) && has(oldSelf.azure.subnet)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .azure.subnet
                - rule: >-
                    [self, oldSelf].exists(s, has(s.scope) && s.scope == 'Internal' ||
                    has(s.floatingIPClaimNames) && size(s.floatingIPClaimNames) > 0) ||
                    (has(self.azure) && has(self.azure.resourceGroup) ?
                    has(oldSelf.azure) && has(oldSelf.azure.resourceGroup) && self.azure.resourceGroup == oldSelf.azure.resourceGroup :
                    !(has(oldSelf.azure) && has(oldSelf.azure.resourceGroup)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .azure.resourceGroup
                - rule: >-
                    [self, oldSelf].exists(s, has(s.scope) && s.scope == 'Internal' ||
                    has(s.floatingIPClaimNames) && size(s.floatingIPClaimNames) > 0) ||
                    (has(self.azure) && has(self.azure.publicIPPrefixID) ?
                    has(oldSelf.azure) && has(oldSelf.azure.publicIPPrefixID) && self.azure.publicIPPrefixID == oldSelf.azure.publicIPPrefixID :
                    !(has(oldSelf.azure) && has(oldSelf.azure.publicIPPrefixID)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .azure.publicIPPrefixID
                - rule: >-
                    [self, oldSelf].exists(s, has(s.scope) && s.scope == 'Internal' ||
                    has(s.floatingIPClaimNames) && size(s.floatingIPClaimNames) > 0) ||
                    (has(self.azure) && has(self.azure.ipTags) ?
                    has(oldSelf.azure) && has(oldSelf.azure.ipTags) && self.azure.ipTags == oldSelf.azure.ipTags :
                    !(has(oldSelf.azure) && has(oldSelf.azure.ipTags)))
                  message: cannot be changed. Make a new object, and delete this one.
                  fieldPath: .azure.ipTags
                # End of the generated part.
              properties:
                accountName:
                  description: The CloudAccount to use. Immutable.
                  type: string
                  default: default
                  minLength: 1
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed. Make a new object, and delete this one.
                reclaimPolicy:
                  description: >-
                    What happens to the load balancer when this claim is deleted. Retain leaves it in the
                    cloud, where a later claim of the same name gets it back. Unset means Delete, or Retain
                    for what was adopted. It can be changed while the claim is terminating.
                  type: string
                  enum: [Delete, Retain]
                scope:
                  description: >-
                    External has a public address; Internal has only one in its subnet. Unset means External, but an
                    adopted balancer keeps the scope that it has. It changes in place, except on Azure.
                  type: string
                  enum: [External, Internal]
                listeners:
                  description: The ports that it serves.
                  type: array
                  minItems: 1
                  maxItems: 100
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    description: One port.
                    type: object
                    required: [port]
                    x-kubernetes-validations:
                      - rule: self.protocol == 'TCP' || !has(self.proxyProtocol) || !self.proxyProtocol
                        message: works only with protocol TCP. Remove it, or change the protocol.
                        fieldPath: .proxyProtocol
                    properties:
                      name:
                        description: A name for people, unique in this claim.
                        type: string
                        maxLength: 63
                        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                      port:
                        description: The port that clients connect to.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      protocol:
                        description: The transport protocol.
                        type: string
                        enum: [TCP, UDP, SCTP]
                        default: TCP
                      targetPort:
                        description: The port on the members. Unset means the same as port.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      proxyProtocol:
                        description: Tells members the client's address by the PROXY protocol. TCP only.
                        type: boolean
                      proxyProtocolVersion:
                        description: The version of that header. Unset means 1.
                        type: integer
                        minimum: 1
                        maximum: 2
                      applicationProtocol:
                        description: >-
                          With HTTP the balancer reads requests, and with HTTPS it also ends TLS; members then get plain
                          HTTP. Unset means Passthrough. TCP only.
                        type: string
                        enum: [Passthrough, HTTP, HTTPS]
                      certificates:
                        description: >-
                          The cloud's names or IDs of the certificates for HTTPS. Needs the account's allow.existing.
                        type: array
                        maxItems: 50
                        items: {type: string, minLength: 1, maxLength: 255}
                      healthCheck:
                        description: >-
                          Takes failing members out of rotation. Unset means no check, where the cloud allows that.
                        type: object
                        x-kubernetes-validations:
                          - rule: self.timeoutSeconds <= self.intervalSeconds
                            message: must not exceed intervalSeconds.
                            fieldPath: .timeoutSeconds
                        properties:
                          httpPath:
                            description: Asks for this path over HTTP. Unset means a plain connection.
                            type: string
                            maxLength: 255
                            pattern: '^/[!-~]*$'
                          https:
                            description: Asks for httpPath over TLS.
                            type: boolean
                          host:
                            description: The Host header of that request.
                            type: string
                            maxLength: 253
                          statusCodes:
                            description: >-
                              The healthy answers, each such as 200, 200-299 or 2??. Unset means the cloud's usual ones.
                            type: array
                            maxItems: 20
                            items: {type: string, maxLength: 7}
                          port:
                            description: The members' port to check. Unset means targetPort.
                            type: integer
                            minimum: 1
                            maximum: 65535
                          intervalSeconds:
                            description: The time between checks. Each cloud narrows the bounds of these four.
                            type: integer
                            minimum: 1
                            maximum: 3600
                            default: 10
                          timeoutSeconds:
                            description: How long a check may take.
                            type: integer
                            minimum: 1
                            maximum: 3600
                            default: 5
                          failureThreshold:
                            description: How many failures in a row take a member out.
                            type: integer
                            minimum: 1
                            maximum: 100
                            default: 3
                          successThreshold:
                            description: How many passes in a row bring a member back. Unset means 1.
                            type: integer
                            minimum: 1
                            maximum: 100
                members:
                  description: >-
                    The machines that receive the traffic. Reaching a node on a port that is not a NodePort
                    needs the account's allow.nodeTargets.
                  type: object
                  x-kubernetes-validations:
                    - rule: '[has(self.addresses), has(self.nodeSelector), has(self.cloudSelector)].exists_one(set, set)'
                      message: needs exactly one of addresses, nodeSelector, cloudSelector.
                  properties:
                    addresses:
                      description: Their private IP addresses. With none, the claim reports NoMembers.
                      type: array
                      maxItems: 1000
                      x-kubernetes-list-type: set
                      items: {type: string, maxLength: 45}
                    nodeSelector:
                      description: >-
                        These Nodes, as they come and go, but for those labelled
                        node.kubernetes.io/exclude-from-external-load-balancers. While it matches none, the
                        balancer keeps its members.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels:
                          description: Labels that must be there.
                          type: object
                          additionalProperties: {type: string}
                        matchExpressions:
                          description: Further requirements, all of which must hold.
                          type: array
                          items:
                            description: One requirement.
                            type: object
                            required: [key, operator]
                            properties:
                              key:
                                description: The label.
                                type: string
                              operator:
                                description: How the label relates to the values.
                                type: string
                                enum: [In, NotIn, Exists, DoesNotExist]
                              values:
                                description: The values, for In and NotIn.
                                type: array
                                items: {type: string}
                    nodeNames:
                      description: >-
                        Narrows nodeSelector to these Nodes. Claimant sets it for a Service whose members are the nodes
                        that run its pods.
                      type: array
                      maxItems: 5000
                      x-kubernetes-list-type: set
                      items: {type: string, maxLength: 253}
                    cloudSelector:
                      description: >-
                        Machines in the account's network, by their Neutron port tags, Hetzner labels or Azure
                        NIC tags. While it matches none, the balancer keeps its members.
                      type: object
                      required: [matchTags]
                      properties:
                        matchTags:
                          description: >-
                            Tags that must all be there. A Neutron tag is key=value, or just the key if the value is
                            empty.
                          type: object
                          additionalProperties: {type: string}
                          minProperties: 1
                families:
                  description: >-
                    The IP families that clients use. Immutable, except together with the scope on a cloud whose
                    balancers bring their own addresses, or to drop a family that the balancer lacks.
                  type: array
                  default: [IPv4]
                  minItems: 1
                  maxItems: 2
                  x-kubernetes-list-type: set
                  items: {type: string, enum: [IPv4, IPv6]}
                internalAddress:
                  description: The address that the balancer is to have in its subnet. Unset lets the cloud choose.
                  type: string
                  maxLength: 45
                sourceRanges:
                  description: >-
                    The only ranges that clients may come from. Refused where it cannot be enforced.
                  type: array
                  maxItems: 100
                  x-kubernetes-list-type: set
                  items: {type: string, maxLength: 49}
                manageSecurityGroup:
                  description: >-
                    Opens the members' firewall for exactly this balancer's ports. If neither this nor the
                    credentials file says, a new balancer opens it where it would block the traffic.
                  type: boolean
                sessionAffinity:
                  description: ClientIP sends all of a client's connections to one member. Unset means None.
                  type: string
                  enum: [None, ClientIP]
                poolName:
                  description: >-
                    The FloatingIPPool that its generated address is drawn from. Immutable.
                  type: string
                  minLength: 1
                  maxLength: 253
                existing:
                  description: >-
                    Adopts a load balancer that was made elsewhere, with its address. Needs the account's
                    allow.existing.
                  type: object
                  required: [policy]
                  x-kubernetes-validations:
                    - rule: '[has(self.id), has(self.address)].exists_one(set, set)'
                      message: needs exactly one of id, address.
                  properties:
                    id:
                      description: The cloud's ID.
                      type: string
                      maxLength: 1024
                    address:
                      description: One of its addresses.
                      type: string
                      maxLength: 45
                    policy:
                      description: Adopt makes it this cluster's.
                      type: string
                      enum: [Adopt]
                floatingIPClaimNames:
                  description: >-
                    FloatingIPClaims in this namespace whose addresses it serves. With none, an External
                    balancer gets an address that lives and goes with it.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: set
                  items: {type: string, maxLength: 253}
                mode:
                  description: >-
                    Claimant sets this on a Service's claim. With FloatingIP there is no balancer, and the address leads
                    to one member. Unset means LoadBalancer.
                  type: string
                  enum: [LoadBalancer, FloatingIP]
                stockServiceNames:
                  description: >-
                    Claimant sets this on a Service's claim while it takes the balancer over from the stock cloud
                    controller: the Services of this namespace that use it. Such a claim makes no new address.
                  type: array
                  minItems: 1
                  maxItems: 100
                  x-kubernetes-list-type: set
                  items: {type: string, maxLength: 63}
                # ./dev docs generates the providers' blocks from their tables.
                openstack:
                  description: "Settings for an account with spec.openstack, which override the account's. Those of an address go to the generated one."
                  type: object
                  properties:
                    network:
                      description: "The network of the balancer's address, by name or ID. Immutable."
                      type: string
                      maxLength: 1024
                    subnet:
                      description: "The subnet of the balancer's address, by name or ID. Immutable."
                      type: string
                      maxLength: 1024
                    memberSubnet:
                      description: "The subnet in which members are reached, by name or ID. Immutable."
                      type: string
                      maxLength: 1024
                    class:
                      description: "A [LoadBalancerClass] section of cloud.conf, which places the balancer and its floating IP. Immutable."
                      type: string
                      maxLength: 1024
                    portID:
                      description: "An unused port of the project that becomes the balancer's address, and outlives it. Not with ovn. Needs the account's allow.existing. Immutable."
                      type: string
                      maxLength: 1024
                    flavorID:
                      description: "Octavia's flavor. Not with ovn. Immutable."
                      type: string
                      maxLength: 1024
                    availabilityZone:
                      description: "Octavia's availability zone. Not with ovn. Immutable."
                      type: string
                      maxLength: 255
                    floatingNetwork:
                      description: "The external network of a new floating IP, by name or ID. Immutable."
                      type: string
                      maxLength: 1024
                    floatingSubnetID:
                      description: "The subnet of a new floating IP. It overrides floatingSubnet and floatingSubnetTags. Immutable."
                      type: string
                      maxLength: 1024
                    floatingSubnet:
                      description: "The subnets that a new floating IP may come from, by name: a glob, or a regular expression after ~. A leading ! negates it. Immutable."
                      type: string
                      maxLength: 255
                    floatingSubnetTags:
                      description: "The subnets that a new floating IP may come from, by tags with commas: any of them, or all after &. A leading ! negates it. Immutable."
                      type: string
                      maxLength: 1024
                    options:
                      description: "Settings that change in place."
                      type: object
                      properties:
                        algorithm:
                          description: "How a member is picked. ovn has only SourceIPPort, and amphora has the rest."
                          type: string
                          enum: ["RoundRobin","LeastConnections","SourceIP","SourceIPPort"]
                        connectionLimit:
                          description: "The most connections of each listener, or -1 for no limit. Not with ovn."
                          type: integer
                          minimum: -1
                          maximum: 2147483647
                        timeoutClientData:
                          description: "How long a client may be idle, in milliseconds. Not with ovn."
                          type: integer
                          minimum: 0
                          maximum: 2073600000
                        timeoutMemberConnect:
                          description: "How long connecting to a member may take, in milliseconds. Not with ovn."
                          type: integer
                          minimum: 0
                          maximum: 2073600000
                        timeoutMemberData:
                          description: "How long a member may be idle, in milliseconds. Not with ovn."
                          type: integer
                          minimum: 0
                          maximum: 2073600000
                        timeoutTCPInspect:
                          description: "How long to wait for content to inspect, in milliseconds. Not with ovn."
                          type: integer
                          minimum: 0
                          maximum: 2073600000
                        xForwardedFor:
                          description: "Whether HTTP and HTTPS listeners add the header X-Forwarded-For."
                          type: boolean
                        tags:
                          description: "Tags to add to the balancer. One that leaves this list stays on the balancer."
                          type: array
                          maxItems: 50
                          items:
                            type: string
                            maxLength: 255
                        listenerTags:
                          description: "Tags to add to each listener."
                          type: array
                          maxItems: 50
                          items:
                            type: string
                            maxLength: 255
                        poolTags:
                          description: "Tags to add to each pool."
                          type: array
                          maxItems: 50
                          items:
                            type: string
                            maxLength: 255
                hetzner:
                  description: "Settings for an account with spec.hetzner, which override the account's."
                  type: object
                  properties:
                    location:
                      description: "The balancer's location, such as fsn1. Immutable."
                      type: string
                      maxLength: 1024
                    networkZone:
                      description: "The zone to place it in if `location` is unset, such as eu-central. Immutable."
                      type: string
                      maxLength: 1024
                    loadBalancerType:
                      description: "Its type, such as lb11. A change rescales it in place."
                      type: string
                      maxLength: 1024
                    options:
                      description: "Settings that change in place."
                      type: object
                      properties:
                        name:
                          description: "Its name at Hetzner. A balancer that already has the name is never taken over."
                          type: string
                          maxLength: 128
                        algorithm:
                          description: "How it picks a member. If unset, it is left unchanged."
                          type: string
                          enum: ["RoundRobin","LeastConnections"]
                        usePrivateIP:
                          description: "Whether it reaches its members through the account's network, rather than at their public IPv4 addresses. Unset means true if the account has a network."
                          type: boolean
                        privateSubnet:
                          description: "The range of the subnet of the account's network that it joins."
                          type: string
                          maxLength: 49
                        primaryIPv4:
                          description: "The ID or name of a Primary IP to create it with. That address outlives the balancer. Needs the account's allow.existing."
                          type: string
                          maxLength: 128
                        primaryIPv6:
                          description: "As `primaryIPv4`, for IPv6. Needs the account's allow.existing."
                          type: string
                          maxLength: 128
                        ipv4ReverseDNS:
                          description: "The PTR record of its public IPv4 address. If unset, it is left unchanged."
                          type: string
                          maxLength: 253
                        ipv6ReverseDNS:
                          description: "As `ipv4ReverseDNS`, for IPv6."
                          type: string
                          maxLength: 253
                        redirectHTTP:
                          description: "Port 80 redirects to the HTTPS listener on port 443. This takes the place of an HTTP or HTTPS listener on port 80."
                          type: boolean
                        stickySessions:
                          description: "HTTP and HTTPS listeners keep a client to one member, by a cookie."
                          type: boolean
                        cookieName:
                          description: "The name of that cookie. Unset means HCLBSTICKY."
                          type: string
                          maxLength: 100
                        cookieLifetime:
                          description: "The lifetime of that cookie. Unset means 300s."
                          type: string
                          maxLength: 64
                        idleTimeout:
                          description: "How long a connection of an HTTP or HTTPS listener may idle. If unset, it is left unchanged."
                          type: string
                          maxLength: 64
                        managedCertificateDomains:
                          description: "Hetzner obtains and renews one certificate for these names, which must be in its DNS. It serves the HTTPS listeners that name none, and is deleted with the balancer."
                          type: array
                          maxItems: 100
                          items:
                            type: string
                            maxLength: 253
                        managedCertificateName:
                          description: "The name of that certificate. One that already has the name is never taken over."
                          type: string
                          maxLength: 128
                azure:
                  description: "Settings for an account with spec.azure, which override the account's. Those of an address go to the generated one."
                  type: object
                  properties:
                    subnet:
                      description: "The subnet of an Internal balancer's address, by name or ID. Immutable."
                      type: string
                      maxLength: 1024
                    resourceGroup:
                      description: "The resource group of the public IP. The default is the account's. Needs the account's allow.existing. Immutable."
                      type: string
                      maxLength: 90
                    publicIPPrefixID:
                      description: "The public IP prefix that a new address is allocated from. Needs the account's allow.existing. Immutable."
                      type: string
                      maxLength: 1024
                    ipTags:
                      description: "The IP tags of a new address by type, such as RoutingPreference: Internet. Immutable."
                      type: object
                      maxProperties: 8
                      additionalProperties:
                        type: string
                        maxLength: 1024
                    options:
                      description: "Settings that change in place."
                      type: object
                      properties:
                        idleTimeoutMinutes:
                          description: "How long an idle TCP connection is kept. A new rule has 4."
                          type: integer
                          minimum: 4
                          maximum: 100
                        tcpReset:
                          description: "Whether both ends get a TCP reset when a connection times out. A new rule has true."
                          type: boolean
                        allowedServiceTags:
                          description: "Admits only the clients of these service tags and of sourceRanges."
                          type: array
                          maxItems: 16
                          items:
                            type: string
                            maxLength: 80
                        denyOtherSources:
                          description: "With sourceRanges or allowedServiceTags, also keeps the rest of the virtual network from the members' ports. An Internal balancer always does."
                          type: boolean
                        applicationSecurityGroup:
                          description: "The members' application security group, by name or ID. The security rules then name it in place of their addresses, and apply to every machine in it. Needs the account's allow.existing."
                          type: string
                          maxLength: 512
                        directServerReturn:
                          description: "Azure's floating IP. Packets reach a member with the balancer's own address and port, which the member must accept. A targetPort is then only where the health check goes."
                          type: boolean
                        preferDirectServerReturn:
                          description: "The members accept packets with or without directServerReturn. A new balancer uses it if that keeps the members out of Claimant's security rules, and an existing one stays as it is."
                          type: boolean
                        highAvailabilityPorts:
                          description: "One rule carries every protocol and port, with the first health check among the listeners. It needs scope Internal and directServerReturn."
                          type: boolean
                        additionalAddresses:
                          description: "With directServerReturn, further addresses that the security rules admit clients to, such as that of a cross-region balancer. Needs the account's allow.existing."
                          type: array
                          maxItems: 16
                          items:
                            type: string
                            maxLength: 45
                        dnsLabel:
                          description: "Gives the address the name LABEL.REGION.cloudapp.azure.com. An empty string removes the label. A borrowed address gets it only if it has none."
                          type: string
                          maxLength: 63
                        tags:
                          description: "Resource tags of the public IP. A tag that is dropped from here stays in Azure. A borrowed address gets none."
                          type: object
                          maxProperties: 32
                          additionalProperties:
                            type: string
                            maxLength: 1024
                # End of the generated part.
            status:
              description: >-
                What the cloud holds. It is a cache: erased, it is filled again from the marks in the cloud.
              type: object
              properties:
                address:
                  description: The first of addresses.
                  type: string
                addresses:
                  description: The addresses that clients use.
                  type: array
                  items: {type: string}
                internalAddress:
                  description: The balancer's address in its subnet.
                  type: string
                target:
                  description: In the mode FloatingIP, the node that carries the address.
                  type: string
                members:
                  description: The cloud's health checks, one for each member and checked listener.
                  type: object
                  properties:
                    healthy:
                      description: How many pass.
                      type: integer
                    unhealthy:
                      description: How many fail.
                      type: integer
                id:
                  description: The cloud's ID of the resource that carries this claim's mark.
                  type: string
                cloudName:
                  description: That resource's name in the cloud, where it has one.
                  type: string
                formerAddress:
                  description: The last address that the claim lost because it was deleted in the cloud.
                  type: object
                  properties:
                    address:
                      description: The address.
                      type: string
                    until:
                      description: When it was lost.
                      type: string
                      format: date-time
                adopted:
                  description: The resource was adopted, so one that replaces it is retained by default too.
                  type: boolean
                uses:
                  description: What the adopted balancer refers to. The claim may name these without allow.existing.
                  type: array
                  items:
                    type: object
                    properties:
                      field: {type: string, description: The field of the spec that would name it.}
                      name: {type: string, description: Its name or ID.}
                unproven:
                  description: The balancer is new and has yet to work, so it is made again if the cloud fails to build it.
                  type: boolean
                pendingAcquisition:
                  description: The ID of a resource that is being adopted or taken over, until the outcome is known.
                  type: string
                pendingCreate:
                  description: Set before a create is sent, and until its outcome is known.
                  type: string
                  format: date-time
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                conditions:
                  description: Ready, and Stalled, which is true when nothing will change until a person acts.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, description: "Ready, Stalled or MembersHealthy."}
                      status: {type: string, enum: ["True", "False", Unknown], description: Whether the condition holds.}
                      reason: {type: string, description: "Why, in one word."}
                      message: {type: string, description: "What is wrong, and what to do."}
                      lastTransitionTime: {type: string, format: date-time, description: When the status last changed.}
                      observedGeneration: {type: integer, format: int64, description: The generation that it describes.}
