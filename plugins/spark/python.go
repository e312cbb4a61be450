package spark

import _ "embed" // for the scripts

// The Python side of a pool's slot.
var (
	// Standby keeps an interpreter that has imported PySpark.
	//
	//go:embed python/standby.py
	Standby []byte
	// StandbyModules go beside Standby, under these names.
	StandbyModules = map[string][]byte{"program.py": program, "opening.py": opening}
	// Relay is what Spark starts in place of a new interpreter.
	//
	//go:embed python/relay.py
	Relay []byte
	// Rehearsal is the PySpark application that a slot rehearses with.
	//
	//go:embed python/rehearsal.py
	Rehearsal []byte
)

var (
	//go:embed python/program.py
	program []byte
	//go:embed python/opening.py
	opening []byte
)
