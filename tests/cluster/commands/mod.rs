//! storm.yaml files and Storm's verbs.
