package status

import "time"

// Role is what a user may do. Each has the powers of the one before.
type Role string

// The roles.
const (
	// View sees hosts, counts and costs.
	View Role = "view"
	// Deploy has applications and services of its own.
	Deploy Role = "deploy"
	// Admin may do all that the cluster's token may, but start a host.
	Admin Role = "admin"
)

// User is someone with a token of their own.
type User struct {
	Name  string    `json:"name"`
	Role  Role      `json:"role"`
	Added time.Time `json:"added"`
	// Apps and Services are those that the user owns.
	Apps     []string `json:"apps"`
	Services []string `json:"services"`
}

// Revision is one deployment of an application.
type Revision struct {
	// Number counts from 1.
	Number int `json:"revision"`
	// By is empty for the cluster's token. It and Time are absent if the first release stored the revision.
	By      string    `json:"by,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Changes []string  `json:"changes"`
}

// ServiceVersion is one module of a registered service.
type ServiceVersion struct {
	Name     string `json:"name"`
	Version  int    `json:"version"`
	Hash     string `json:"hash"`
	Stateful bool   `json:"stateful"`
	// Owner is the service's. By and Time are as in a Revision.
	Owner string    `json:"owner,omitempty"`
	By    string    `json:"by,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	// Apps are those that run it.
	Apps []string `json:"apps"`
}
