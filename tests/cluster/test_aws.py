"""cluster.yaml through Ray's AWS provider, with moto in place of AWS.

A machine here takes the address of the head that moto launches. Its `sudo` only notes what it is asked, and the
workers exist in moto alone.
"""

import json
import os
from contextlib import closing

import pytest
import yaml

from machines import USER_ID, Network, copy_checkout, lay_out, why_not, without_installing
from support import ROOT

pytestmark = pytest.mark.skipif(bool(reason := why_not()), reason=str(reason))

ACCOUNT = {
    "AWS_ENDPOINT_URL": "http://10.77.0.9:5000",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
}
ASK = """
import boto3, json, sys, time
ec2, iam = boto3.client("ec2"), boto3.client("iam")

def prepare():
    vpc = ec2.create_vpc(CidrBlock="10.77.0.0/24")["Vpc"]["VpcId"]
    iam.create_instance_profile(InstanceProfileName="head")
    return {
        "ami-CHANGE_ME": ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"],
        "subnet-CHANGE_ME": ec2.create_subnet(VpcId=vpc, CidrBlock="10.77.0.128/26")["Subnet"]["SubnetId"],
        "sg-CHANGE_ME": ec2.create_security_group(GroupName="own", Description="own", VpcId=vpc)["GroupId"],
        "Name: CHANGE_ME": "Name: head",
    }

def instances(count):
    while len(found := [one for r in ec2.describe_instances()["Reservations"] for one in r["Instances"]]) < int(count):
        time.sleep(2)
    return found

def granted():
    groups = {group["GroupName"] for group in ec2.describe_security_groups()["SecurityGroups"]}
    return {"groups": sorted(groups), "roles": iam.list_roles()["Roles"]}

print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:]), default=str))
"""


@pytest.fixture
def network(tmp_path):
    with closing(Network(tmp_path)) as network:
        yield network


def test_a_run_on_the_head_launches_four_gpu_workers_and_ray_down_ends_them(network, tiny, reviews):
    client = network.add("client", "10.77.0.9", ACCOUNT)
    copy_checkout(client.home / "advbench")
    client.write("ask.py", ASK)
    client.run("install-advbench")
    moto = client.start(f"advbench-env/bin/python -m moto.server --host {client.address} --port 5000")
    moto.wait_until(lambda: "Running on" in moto.said)

    def ask(question, during=moto):
        asking = client.start(f"advbench-env/bin/python ask.py {question}")
        during.wait_until(lambda: asking.has_ended)
        return json.loads(asking.finish())

    def ray(arguments):
        return client.start(f"cd advbench && ~/advbench-env/bin/ray {arguments}")

    text, mine = (ROOT / "cluster.yaml").read_text(), ask("prepare")
    for blank, value in mine.items():
        text = text.replace(blank, value)
    client.write("advbench/cluster.yaml", yaml.safe_dump(without_installing(text)))

    up = ray("up cluster.yaml --yes")
    (launched,) = ask("instances 1", up)
    address = launched["PrivateIpAddress"]
    head = network.add("head", address, ACCOUNT, own_name=address)
    head.write("/opt/bin/sudo", '#!/bin/sh\necho "$@" >> ~/sudo.log\n')
    (head.root / "results").mkdir()
    os.chown(head.root / "results", USER_ID, USER_ID)
    lay_out(head.home, tiny.folder, reviews)
    head.write(".ssh/authorized_keys", client.run(f"ssh-keygen -y -f .ssh/{launched['KeyName']}.pem"))
    up.finish()
    assert ".efs.us-east-1.amazonaws.com:/ /results" in (head.home / "sudo.log").read_text()
    assert len(ask("instances 1")) == 1, "no worker before there is work"

    inputs = "--model ~/results/encoder --dataset ~/results/reviews.csv --attack deepwordbug"
    run = ray(f"exec cluster.yaml 'cd /results && advbench run {inputs} --address auto --workers 4'")
    instances = ask("instances 5", run)
    assert "4 for attacks on GPUs, and 4 for training on GPUs" in run.said
    assert [one["InstanceType"] for one in instances] == ["m6i.2xlarge"] + ["g5.2xlarge"] * 4
    assert ["IamInstanceProfile" in one for one in instances] == [True] + [False] * 4
    for one in instances:
        assert (one["ImageId"], one["SubnetId"]) == (mine["ami-CHANGE_ME"], mine["subnet-CHANGE_ME"])
        assert [group["GroupId"] for group in one["SecurityGroups"]] == [mine["sg-CHANGE_ME"]]
    assert ask("granted") == {"groups": ["default", "own"], "roles": []}

    ray("down cluster.yaml --yes").finish()
    assert [one["State"]["Name"] for one in ask("instances 5")] == ["terminated"] * 5
