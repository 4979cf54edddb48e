import shutil

import kubernetes_validate
import pytest
import yaml

from hatesift_stream.kafka.topics import group_name, input_topics
from hatesift_stream.settings import Settings
from tests.deploy.files import DEPLOY, output

pytestmark = pytest.mark.services
FOLDERS = sorted(path.name for path in (DEPLOY / "kubernetes").iterdir())


def build(folder):
    kustomize = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
    objects = yaml.safe_load_all(output(*kustomize, DEPLOY / "kubernetes" / folder))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def pod(objects, name):
    spec = objects["Deployment", f"hatesift-{name}"]["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    return spec, container


def settings_of(objects, container, monkeypatch):
    variables = objects["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    for name, value in (variables | {each["name"]: each["value"] for each in container.get("env", [])}).items():
        monkeypatch.setenv(name, value)
    return Settings.load()


@pytest.mark.parametrize("version", ["1.30", "1.36"])
@pytest.mark.parametrize("folder", FOLDERS)
def test_the_manifests_fit_the_schemas_of_kubernetes(folder, version):
    for (kind, _), manifest in build(folder).items():
        if kind == "ScaledObject":  # KEDA's own, but it hands this part to an autoscaler
            spec = manifest["spec"]
            scaler = spec["advanced"]["horizontalPodAutoscalerConfig"] | {
                "scaleTargetRef": {"kind": "Deployment", **spec["scaleTargetRef"]},
                "minReplicas": spec["minReplicaCount"],
                "maxReplicas": spec["maxReplicaCount"],
            }
            manifest = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": scaler}
        assert kubernetes_validate.validate(manifest, version, strict=True) == version


def test_the_schemas_refuse_a_misspelt_field():
    objects = build("base")
    _, container = pod(objects, "worker")
    container["startUpProbe"] = container.pop("startupProbe")
    with pytest.raises(kubernetes_validate.ValidationError, match="startUpProbe"):
        kubernetes_validate.validate(objects["Deployment", "hatesift-worker"], "1.36", strict=True)


@pytest.mark.parametrize("name", ["worker", "desk", "refresher"])
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_pod_agrees_with_its_settings(folder, name, monkeypatch):
    objects = build(folder)
    spec, container = pod(objects, name)
    settings, limits = settings_of(objects, container, monkeypatch), container["resources"]["limits"]
    assert spec["enableServiceLinks"] is False
    assert spec["securityContext"]["runAsNonRoot"]
    assert f"USER {spec['securityContext']['runAsUser']}:" in (DEPLOY / "Dockerfile").read_text()
    assert settings.threads == int(limits["cpu"])
    assert settings.registry in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert ("PersistentVolumeClaim", spec["volumes"][0]["persistentVolumeClaim"]["claimName"]) in objects

    on_card = (folder, name) == ("gpu", "worker")
    assert [settings.device == "cuda", "nvidia.com/gpu" in limits, container["image"].endswith("cuda")] == [on_card] * 3
    assert (container["image"] == "hatesift:train") == (name == "refresher")
    if port := {"worker": settings.metrics_port, "desk": settings.port}.get(name):
        assert container["ports"] == [{"name": "http", "containerPort": port}]
        probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
        assert probes == [{"path": path, "port": "http"} for path in ("/healthz", "/healthz", "/readyz")]


@pytest.mark.parametrize("folder", ["scaled", "gpu"])
def test_scaling_follows_the_group_that_scores(folder, monkeypatch):
    objects = build(folder)
    settings = settings_of(objects, pod(objects, "worker")[1], monkeypatch)
    scaler = objects["ScaledObject", "hatesift-worker"]["spec"]
    trigger = scaler["triggers"][0]["metadata"]
    assert (trigger["consumerGroup"], [trigger["topic"]]) == (group_name(settings, "score"), input_topics(settings))
    assert trigger["offsetResetPolicy"] == settings.start
    assert all(isinstance(value, str) for value in trigger.values())
    assert 1 <= scaler["minReplicaCount"] < scaler["maxReplicaCount"] <= settings.partitions
    # Each apply would set it back.
    assert "replicas" not in objects["Deployment", scaler["scaleTargetRef"]["name"]]["spec"]
