package main

import (
	"fmt"

	"github.com/shardfeed/shardfeed/coordinator/member"
)

type keygenCmd struct{}

func (*keygenCmd) Help() string {
	return `One key encrypts the gossip and the mesh. Copy its file to every host, and keep it from other users.

Example:

	(umask 077; shardfeed keygen > cluster.key)`
}

func (*keygenCmd) Run() error {
	_, err := fmt.Println(member.NewKey().Text())
	return err
}
