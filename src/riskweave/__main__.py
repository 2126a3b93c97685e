from riskweave.cli import main

main()
