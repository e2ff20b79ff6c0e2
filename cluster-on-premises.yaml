# advbench on machines that you reach by SSH. docs/cluster.md has the steps.
# Each needs rsync, and the very same version of Python (3.11 or later) with venv: Ray refuses a mixture.
# Replace each CHANGE_ME, then run `ray up` in this folder.
cluster_name: advbench

provider:
  type: local
  # Addresses, not names. The machines must reach each other by them.
  head_ip: CHANGE_ME
  worker_ips: []

auth:
  ssh_user: CHANGE_ME
  # Ray copies this key to the head, so make one that opens these machines alone:
  # ssh-keygen -t ed25519 -N '' -f ~/.ssh/advbench-cluster
  ssh_private_key: ~/.ssh/advbench-cluster

file_mounts:
  ~/advbench: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

initialization_commands: []

# constraints.txt pins Ray. The pip that comes with Python takes minutes longer to resolve the packages.
setup_commands:
  - python3 -m venv ~/advbench-env
  - ~/advbench-env/bin/pip install --quiet --upgrade pip
  - ~/advbench-env/bin/pip install --quiet --constraint ~/advbench/constraints.txt ~/advbench
  - grep -qs advbench-env ~/.bashrc || echo 'export PATH=~/advbench-env/bin:$PATH' >> ~/.bashrc

head_setup_commands:
  - mkdir -p ~/results
worker_setup_commands: []

# Each starts Ray only where this cluster's is not running. `ray stop` would end your other Ray processes too.
# Ray's autoscaler v2 counts the head among the workers, and would leave one machine idle.
# Each node takes the address at which SSH reached it. Ray would take the one that leads to the internet, or 127.0.1.1.
head_start_ray_commands:
  - >-
    pgrep -u $(id -u) -f '[m]onitor.py.*ray_bootstrap_config' ||
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=disabled ~/advbench-env/bin/ray start --head --port=6379
    --include-dashboard=false --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
    --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3)
worker_start_ray_commands:
  - >-
    pgrep -u $(id -u) -f "[r]aylet_socket_name=.*--gcs-address=$RAY_HEAD_IP:6379" ||
    ~/advbench-env/bin/ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
    --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3)
