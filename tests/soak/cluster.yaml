# SPDX-License-Identifier: GPL-2.0-or-later
# Small, and with short times, so that instances come and go often for little CPU.
Pcloud:
  FastStart: true
  Timeouts: {CloudPoll: 1, CapacityBackoff: 5, MissingInstance: 60}
DevSettings:
  Timeouts: {ComputeNodeBootstrapTimeout: 120}
Scheduling:
  SlurmSettings:
    ScaledownIdletime: 1s
  SlurmQueues:
    - Name: plain
      Networking: {SubnetIds: [subnet-0000000a]}
      ComputeResources:
        - {Name: c, InstanceType: c5.large, MinCount: 1, MaxCount: 8}
    - Name: fleet
      Networking: {SubnetIds: [subnet-0000000a, subnet-0000000b]}
      ComputeResources:
        - Name: c
          Instances: [{InstanceType: c5.large}, {InstanceType: m5.large}]
          MaxCount: 6
    - Name: spot
      CapacityType: SPOT
      Networking: {SubnetIds: [subnet-0000000a, subnet-0000000b]}
      ComputeResources:
        - {Name: c, InstanceType: c5.large, MaxCount: 6}
