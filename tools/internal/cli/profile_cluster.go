package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/kit"
)

// profileOnCluster measures one service on each host.
func profileOnCluster(c *cli.Context, services []kit.Service, input kit.Input, options kit.ProfileOptions) ([]kit.Cost, error) {
	switch {
	case len(services) > 1:
		return nil, usageError("--cluster measures one service at a time")
	case c.String("host") == "":
		return nil, usageError("--cluster needs the address of a host, in --host or WEIR_HOST")
	}
	client, err := dial(c)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Profile(c.Context, services[0], input, options)
}
