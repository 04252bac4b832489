"""What the daemon tells of a program before it compiles it."""

import pytest
from programs import tensor, text
from wire import DaemonError, name_of

pytestmark = pytest.mark.cpu_only


def test_describe_gives_the_outputs_under_the_names_that_a_load_gives(daemon):
    rows = "tensor<fp16, [?, 4]>"
    statements = [f"{rows} y = relu(x = x)", f"{tensor([2], 'int32')} size = shape(x = x)"]
    program = {"model.mil": text(f"{rows} x", statements, "y, size, x").encode()}
    session = daemon.connect()
    session.upload(program["model.mil"])
    source = session.load_request(program)["source"]
    (function,) = session.call(describe={"source": source}).signature.functions
    described = [(p.name, name_of("Dtype", p.dtype), p.shape, p.flexible) for p in function.outputs]
    assert described == [
        ("y", "float16", [0, 4], True),
        ("size", "int32", [2], False),
        ("x_out", "float16", [0, 4], True),
    ]
    model = session.load(program, shapes=[{"name": "x", "shape": [3, 4]}])
    assert [port.name for port in model.ports] == ["x", "y", "size", "x_out"]


def test_a_model_with_more_ports_than_can_be_bound_is_refused_at_its_load(daemon):
    def with_outputs(count):
        names = [f"y{number}" for number in range(count)]
        statements = [f"{tensor([1])} {name} = relu(x = x)" for name in names]
        return {"model.mil": text(f"{tensor([1])} x", statements, ", ".join(names)).encode()}

    session = daemon.connect()
    assert len(session.load(with_outputs(1023)).ports) == 1024
    with pytest.raises(DaemonError, match=r"limit.*1025 ports, and at most 1024"):
        session.load(with_outputs(1024))


def test_an_error_names_no_option_of_the_command_line(daemon):
    body = f"({tensor([1])} x) {{ {tensor([1])} y = relu(x = x); }} -> (y);"
    source = f"program(1.3) {{ func a<ios18>{body} func b<ios18>{body} }}"
    with pytest.raises(DaemonError, match=r"no default function; name one of a, b$"):
        daemon.connect().load({"model.mil": source.encode()})
