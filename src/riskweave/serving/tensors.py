"""Instances and predictions as the BYTES tensors of the Open Inference Protocol.

KServe's own tensor classes copy each element through NumPy, and meet a misshapen request with a KeyError.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from riskweave.errors import InvalidInput
from riskweave.serving.failures import Malformed, load_json

INPUT = "instances"
OUTPUT = "predictions"

_LENGTH = struct.Struct("<I")


def dump_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def pack(elements: Sequence[bytes]) -> bytes:
    """The raw form of a BYTES tensor: each element after its length."""
    return b"".join([_LENGTH.pack(len(element)) + element for element in elements])


def unpack(raw: bytes) -> list[bytes]:
    elements, end = [], 0
    while end + _LENGTH.size <= len(raw):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        if end == start:
            raise Malformed(f"`{INPUT}` has an empty element.")
        elements.append(raw[start:end])
    if end != len(raw):
        raise Malformed(f"`{INPUT}` is cut short. Each element follows its length: 4 bytes, little-endian.")
    return elements


def check_names(inputs: list[object], outputs: list[object]) -> None:
    if inputs != [INPUT]:
        raise InvalidInput(f"Send one input tensor, named `{INPUT}`.")
    if outputs and outputs != [OUTPUT]:
        raise InvalidInput(f"The only output is `{OUTPUT}`.")


def read_instances(datatype: object, shape: object, elements: Sequence[object]) -> list[object]:
    """One instance from each element, or all of them from a lone element that holds a list."""
    if datatype != "BYTES":
        raise InvalidInput(f"`{INPUT}` must have the datatype BYTES.")
    if not isinstance(shape, list) or len(shape) > 8 or any(type(n) is not int or n < 0 for n in shape):
        raise InvalidInput(f"`{INPUT}` needs a shape, such as [{len(elements)}].")
    if math.prod(shape) != len(elements):
        raise InvalidInput(f"`{INPUT}` has the shape {shape}, but holds {len(elements)} elements.")
    instances = []
    for index, element in enumerate(elements):
        if not isinstance(element, (str, bytes)):
            raise InvalidInput(f"{INPUT}[{index}] must be a string that holds an instance as JSON.")
        instances.append(load_json(element, f"{INPUT}[{index}]"))
    return instances[0] if len(instances) == 1 and isinstance(instances[0], list) else instances


class RestRequest(NamedTuple):
    id: str
    instances: list[object]
    explain: bool
    binary_output: bool


def read_rest(body: bytes, json_length: bytes | None) -> RestRequest:
    """`json_length` is the header of the binary tensor extension: raw tensors follow that much JSON."""
    split = len(body)
    if json_length is not None:
        if not json_length.isdigit() or len(json_length) > 10 or int(json_length) > len(body):
            raise Malformed("Inference-Header-Content-Length must be the length of the body's JSON part.")
        split = int(json_length)
    request, raw = load_json(body[:split], "The body"), body[split:]
    if not isinstance(request, dict):
        raise InvalidInput("The body must be an object with `inputs`.")
    inputs, outputs = _objects(request, "inputs"), _objects(request, "outputs")
    check_names([one.get("name") for one in inputs], [one.get("name") for one in outputs])
    if not isinstance(request_id := request.get("id") or "", str):
        raise InvalidInput("`id` must be a string.")

    tensor = inputs[0]
    if (size := _parameter(tensor, "binary_data_size")) is not None or raw:
        if size != len(raw):
            raise Malformed(f"`binary_data_size` is {size}, but {len(raw)} bytes follow the JSON.")
        elements: Sequence[object] = unpack(raw)
    elif isinstance(data := tensor.get("data"), list):
        elements = [one for row in data for one in (row if isinstance(row, list) else (row,))]
    else:
        raise InvalidInput(f"`{INPUT}` needs `data`: a list of strings, each an instance as JSON.")

    binary = _parameter(outputs[0], "binary_data") if outputs else None
    return RestRequest(
        id=request_id,
        instances=read_instances(tensor.get("datatype"), tensor.get("shape"), elements),
        explain=_parameter(request, "explain") is True,
        binary_output=(_parameter(request, "binary_data_output") if binary is None else binary) is True,
    )


def write_rest(family: str, request: RestRequest, predictions: Sequence[object]) -> tuple[bytes, bytes]:
    """The JSON part of the answer, and the raw tensor that follows it, if one was asked for."""
    elements = [dump_json(decisions) for decisions in predictions]
    tensor: dict[str, object] = {"name": OUTPUT, "datatype": "BYTES", "shape": [len(elements)]}
    raw = b""
    if request.binary_output:
        raw = pack(elements)
        tensor["parameters"] = {"binary_data_size": len(raw)}
    else:
        tensor["data"] = [element.decode() for element in elements]
    return orjson.dumps({"model_name": family, "id": request.id, "outputs": [tensor]}), raw


def _objects(request: dict[str, Any], name: str) -> list[dict[str, Any]]:
    found = request.get(name) or []
    if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
        raise InvalidInput(f"`{name}` must be a list of objects.")
    return found


def _parameter(holder: dict[str, Any], name: str) -> object:
    parameters = holder.get("parameters") or {}
    if not isinstance(parameters, dict):
        raise InvalidInput("`parameters` must be an object.")
    return parameters.get(name)
