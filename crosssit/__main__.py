from crosssit.cli import main

main()
