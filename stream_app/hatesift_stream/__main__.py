from hatesift_stream.cli.main import main

main()
