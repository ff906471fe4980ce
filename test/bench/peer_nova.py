"""Nova's own filters and weighers, in process, on hosts and requests that come as JSON on standard input.

There is no Placement service and no database, which flatters Nova.
"""
import itertools
import json
import logging
import sys
import time
import uuid
import warnings

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
import nova.conf
from nova import objects

objects.register_all()
nova.conf.CONF([], project="nova", default_config_files=[])
from nova.scheduler import filters, host_manager, weights
from nova.scheduler.filters.aggregate_instance_extra_specs import AggregateInstanceExtraSpecsFilter
from nova.scheduler.filters.availability_zone_filter import AvailabilityZoneFilter
from nova.scheduler.filters.image_props_filter import ImagePropertiesFilter
from nova.scheduler.weights import cpu, disk, ram

FILTERS = [AvailabilityZoneFilter(), ImagePropertiesFilter(), AggregateInstanceExtraSpecsFilter()]
WEIGHERS = [ram.RAMWeigher(), cpu.CPUWeigher(), disk.DiskWeigher()]


def as_host(spec):
    state = host_manager.HostState(spec["name"], spec["name"], uuid.uuid4())
    size = spec["capacity"]
    state.total_usable_ram_mb = state.free_ram_mb = size["ram"]
    state.vcpus_total, state.vcpus_used, state.cpu_allocation_ratio = size["cpu"], 0, 4.0
    state.free_disk_mb = size["disk"]
    state.supported_instances = [(name, "qemu", "hvm") for name in spec["architectures"]]
    # The zone shares an aggregate, because each further one would slow Nova down.
    first, *rest = spec["aggregates"] or [[]]
    state.aggregates = [objects.Aggregate(metadata=dict(pairs)) for pairs in [[*first, ("availability_zone", "z1")], *rest]]
    return state


def as_request(spec):
    size = spec["size"]
    return objects.RequestSpec(
        instance_uuid=str(uuid.uuid4()),
        availability_zone="z1",
        scheduler_hints={},
        flavor=objects.Flavor(
            memory_mb=size["ram"], vcpus=size["cpu"], root_gb=size["disk"] // 1024, ephemeral_gb=0, extra_specs=dict(spec["extraSpecs"])
        ),
        image=objects.ImageMeta.from_dict({"properties": {"hw_architecture": spec["architecture"]}}),
    )


def rate(work):
    """Placements a second, going round the requests for as long as asked."""
    hosts, requests = [as_host(one) for one in work["hosts"]], [as_request(one) for one in work["requests"]]
    sieve, scales = filters.HostFilterHandler(), weights.HostWeightHandler()
    fitting, began = hosts, time.perf_counter()
    for count, request in enumerate(itertools.cycle(requests), 1):
        # As Nova does, these filters run only for the first VM of a request for many.
        place_in_batch = (count - 1) % work["batch"]
        fitting = sieve.get_filtered_objects(FILTERS, fitting if place_in_batch else hosts, request, place_in_batch)
        winner = scales.get_weighed_objects(WEIGHERS, fitting, request)[0].obj
        winner.free_ram_mb -= request.flavor.memory_mb
        winner.vcpus_used += request.flavor.vcpus
        winner.free_disk_mb -= request.flavor.root_gb * 1024
        spent = time.perf_counter() - began
        if spent >= work["seconds"]:
            return count / spent


def verdict(host, request):
    try:
        return all(one.host_passes(host, request) for one in FILTERS)
    except ValueError:  # a numeric operator met a value that is not a number
        return None


def eligible(cases):
    """For each case, whether each of its hosts passes."""
    return [[verdict(as_host(host), as_request(case["request"])) for host in case["hosts"]] for case in cases]


json.dump({"rate": rate, "eligible": eligible}[sys.argv[1]](json.load(sys.stdin)), sys.stdout)
