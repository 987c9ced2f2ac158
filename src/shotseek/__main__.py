from shotseek.cli import main

main()
