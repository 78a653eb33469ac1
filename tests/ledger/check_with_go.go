// Checks notes and proofs with golang.org/x/mod, and prints one verdict a line.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type claim struct {
	Key, Note              string
	Index, Size            int64
	Entry                  []byte
	Root, OldRoot          tlog.Hash // OldRoot is that of the first Index+1 entries
	Inclusion, Consistency []tlog.Hash
}

func main() {
	var claims []claim
	if err := json.NewDecoder(os.Stdin).Decode(&claims); err != nil {
		panic(err)
	}
	for _, c := range claims {
		key, err := note.NewVerifier(c.Key)
		if err != nil {
			panic(err)
		}
		_, signed := note.Open([]byte(c.Note), note.VerifierList(key))
		included := tlog.CheckRecord(c.Inclusion, c.Size, c.Root, c.Index, tlog.RecordHash(c.Entry))
		consistent := tlog.CheckTree(c.Consistency, c.Size, c.Root, c.Index+1, c.OldRoot)
		fmt.Println(signed == nil, included == nil, consistent == nil)
	}
}
