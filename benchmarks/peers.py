"""Run the peers on some cases. docs/benchmarks.md says how to install them."""

from cases import CASES, parser, run_case
from peer_attacks import GRADIENT_BASED, SCORE_BASED, ladder

from greedyfool.engine.settings import Settings

PEERS = SCORE_BASED | GRADIENT_BASED

command = parser(__doc__)
command.add_argument("cases", nargs="+", choices=[name for name, case in CASES.items() if not case.targeted])
command.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
arguments = command.parse_args()

for case in arguments.cases:
    for name in arguments.peers:
        gradients = name in GRADIENT_BASED
        # A step with a gradient takes two queries here, forward and back, so those peers are limited by steps alone.
        queries = 10_000 if gradients else 3000 if CASES[case].photos else 1200
        settings = Settings(method=ladder(*PEERS[name], queries), gradients=gradients)
        run_case(arguments, case, name, CASES[case].load(gradients), settings)
