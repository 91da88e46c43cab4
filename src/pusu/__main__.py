from pusu.cli import main

main()
