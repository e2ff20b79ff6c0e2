# advbench on AWS: a CPU head, and GPU workers that come and go with the work. docs/cluster.md has the steps.
# Replace each CHANGE_ME, then run `ray up cluster.yaml` in this folder.
cluster_name: advbench
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
  # Run `ray up` from inside the VPC or over a VPN. To reach a public subnet from the internet, make this false.
  use_internal_ips: true

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # It only directs the work.
    resources: {CPU: 0}
    node_config:
      <<: &every_node
        # Ubuntu 24.04 with NVIDIA's driver, such as AWS's Deep Learning Base GPU image.
        ImageId: ami-CHANGE_ME
        SubnetIds: [subnet-CHANGE_ME]
        # Without a group of your own, Ray makes one that opens SSH to the world.
        SecurityGroupIds: [sg-CHANGE_ME]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
      InstanceType: m6i.2xlarge
      # Without a profile of your own, Ray makes one with full rights to EC2 and S3.
      IamInstanceProfile: {Name: CHANGE_ME}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      <<: *every_node
      InstanceType: g5.2xlarge

file_mounts:
  ~/advbench: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

initialization_commands:
  - sudo apt-get -o DPkg::Lock::Timeout=300 update
  - sudo apt-get -o DPkg::Lock::Timeout=300 install --yes python3-venv nfs-common

# constraints.txt pins Ray. The pip that comes with Python takes minutes longer to resolve the packages.
setup_commands:
  - python3 -m venv ~/advbench-env
  - ~/advbench-env/bin/pip install --quiet --upgrade pip
  - ~/advbench-env/bin/pip install --quiet --constraint ~/advbench/constraints.txt ~/advbench boto3
  - grep -qs advbench-env ~/.bashrc || echo 'export PATH=~/advbench-env/bin:$PATH' >> ~/.bashrc

# An EFS file system, so that results outlive the cluster.
head_setup_commands:
  - sudo mkdir -p /results
  - mountpoint -q /results || sudo mount -t nfs4 -o nfsvers=4.1 fs-CHANGE_ME.efs.us-east-1.amazonaws.com:/ /results
  - sudo chown ubuntu /results
worker_setup_commands: []

head_start_ray_commands:
  - ~/advbench-env/bin/ray stop
  - >-
    ulimit -n 65536; RAY_USAGE_STATS_REPORT_URL=disabled ~/advbench-env/bin/ray start --head --port=6379
    --include-dashboard=false --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ~/advbench-env/bin/ray stop
  - ulimit -n 65536; ~/advbench-env/bin/ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
